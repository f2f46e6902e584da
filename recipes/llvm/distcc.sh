# Builds distcc's client and server, which conda-forge does not offer.
# shellcheck shell=bash disable=SC2154,SC2191  # The recipe sets the lower-case variables.

# What its configure script finds on any glibc.
defines=(
  -D_GNU_SOURCE -DHAVE_CONFIG_H -DRETSIGTYPE=void -DSIZEOF_{LONG,SIZE_T}=8 -DENABLE_RFC2553=1
  -DHAVE_{ALLOCA,CTYPE,ELF,FLOAT,FNMATCH,STDLIB,STRING,STRINGS,UNISTD}_H=1
  -DHAVE_SYS_{MMAN,RESOURCE,SELECT,SENDFILE}_H=1
  -DHAVE_{,DECL_}{ASPRINTF,SNPRINTF,VASPRINTF,VSNPRINTF}=1
  -DHAVE_{C99_VSNPRINTF,VA_COPY,VARARG_MACROS,SOCKADDR_STORAGE,IN_ADDR_T,IN_PORT_T}=1
  -DHAVE_{FLOCK,FSTATAT,GETCWD,GETLINE,GETLOADAVG,HSTRERROR,MKDTEMP,SENDFILE,SETGROUPS,SETSID}=1
  -DHAVE_{SETUID,SOCKETPAIR,STRERROR,STRNDUP,STRSEP,STRSIGNAL,WAIT4,WAITPID}=1
  -D{LIBDIR,SYSCONFDIR}='"/nonexistent"' -D{GNU_HOST,PACKAGE_BUGREPORT}='""' -DPACKAGE_VERSION="\"$version\""
)
: > config.h
cc=(
  clang --sysroot="$root/tools/$conda_triple/sysroot" -fuse-ld=lld -O1 -w -ffile-prefix-map="$root"=.
  "${defines[@]}" -I. -I"$source"/{src,lzo,popt}
)
mkdir "$out/bin"
"${cc[@]}" -c "$source/lzo/minilzo.c" \
  "$source"/src/{arg,argutil,bulk,cleanup,compress,dotd,exec,filename,help,hostfile,hosts,implicit,io}.c \
  "$source"/src/{loadfile,lock,netutil,pump,rpc,safeguard,sendfile,snprintf,state,tempfile,timeval,trace,util}.c
"${cc[@]}" -o "$out/bin/distcc" ./*.o \
  "$source"/src/{backoff,climasq,clinet,clirpc,compile,cpp,distcc,emaillog,include_server_if,remote,ssh}.c \
  "$source"/src/{strip,timefile,traceenv,where}.c
"${cc[@]}" -o "$out/bin/distccd" ./*.o "$source"/popt/*.c \
  "$source"/src/{access,daemon,dopt,dparent,dsignal,fix_debug_info,ncpus,prefork,serve,setuid,srvnet}.c \
  "$source"/src/{srvrpc,stats,stringmap}.c
install -Dm644 "$source/COPYING" "$out/share/ponypack/licenses/distcc/COPYING"

seed=$(cat "$root"/tools/lib/lib{LLVM,clang-cpp}.so.* | b2sum --length 64)
mkdir "$out/share/distcc"
for compiler in "seed-${seed%% *}"-{clang,clang++}; do
  ln -s clang "$out/bin/$compiler"
  echo "$compiler" >> "$out/share/distcc/compilers"
done
