# Runs one compile through the object cache.
# shellcheck shell=bash

plain=()
arguments=("$@")
for ((index = 0; index < $#; index++)); do
  if [[ ${arguments[index]} == -Xclang && ${arguments[index + 1]} == -include-pch ]]; then
    # -Xclang -include-pch -Xclang PCH -Xclang -include -Xclang HEADER
    ((index += 7))
  else
    plain+=("${arguments[index]}")
  fi
done

# A few files use a name that a precompiled header makes ambiguous. Those compile without it, and
# so a real error is reported just as a plain build would report it.
if ((${#plain[@]} < $#)); then
  messages=$(ccache "$@" 2>&1)
  status=$?
  # The object may differ without it, so a compiler that was merely killed gets no second try.
  if ((status != 1)) || [[ $messages != *'error: '* ]]; then
    printf %s "$messages" >&2
    exit "$status"
  fi
fi
exec ccache "${plain[@]}"
