# Gives LLVM's libraries shared precompiled headers, without touching its source.
# Each list holds the headers that many files of its group read. Their order is part of the
# object cache's keys.

set(PCH_SUPPORT
  algorithm array atomic chrono deque functional list map memory mutex optional set string
  unordered_map variant vector
  llvm/ADT/APFloat.h llvm/ADT/APSInt.h llvm/ADT/BitVector.h llvm/ADT/DenseSet.h
  llvm/ADT/FoldingSet.h llvm/ADT/MapVector.h llvm/ADT/STLExtras.h llvm/ADT/SetVector.h
  llvm/ADT/SmallPtrSet.h llvm/ADT/SmallSet.h llvm/ADT/SmallString.h llvm/ADT/StringExtras.h
  llvm/ADT/StringSet.h llvm/ADT/StringSwitch.h llvm/Support/Allocator.h
  llvm/Support/BinaryStreamReader.h llvm/Support/BinaryStreamWriter.h llvm/Support/CommandLine.h
  llvm/Support/Endian.h llvm/Support/Error.h llvm/Support/FileSystem.h llvm/Support/Format.h
  llvm/Support/FormatVariadic.h llvm/Support/MemoryBuffer.h llvm/Support/Path.h
  llvm/Support/SourceMgr.h llvm/Support/raw_ostream.h)
set(PCH_OBJECT ${PCH_SUPPORT}
  llvm/BinaryFormat/ELF.h llvm/BinaryFormat/MachO.h llvm/DebugInfo/DWARF/DWARFUnit.h
  llvm/MC/MCAsmInfo.h llvm/MC/MCAssembler.h llvm/MC/MCContext.h llvm/MC/MCExpr.h llvm/MC/MCInst.h
  llvm/MC/MCStreamer.h llvm/MC/MCSubtargetInfo.h llvm/MC/MCSymbol.h llvm/MC/StringTableBuilder.h
  llvm/Object/Archive.h llvm/Object/COFF.h llvm/Object/ELFObjectFile.h llvm/Support/Parallel.h)
set(PCH_JIT ${PCH_SUPPORT}
  llvm/ExecutionEngine/JITLink/JITLink.h llvm/ExecutionEngine/Orc/Layer.h llvm/Object/ObjectFile.h)
set(PCH_IR ${PCH_SUPPORT}
  llvm/ADT/DepthFirstIterator.h llvm/ADT/PostOrderIterator.h llvm/ADT/Statistic.h
  llvm/Analysis/AliasAnalysis.h llvm/Analysis/AssumptionCache.h llvm/Analysis/ConstantFolding.h
  llvm/Analysis/InstructionSimplify.h llvm/Analysis/LoopInfo.h
  llvm/Analysis/OptimizationRemarkEmitter.h llvm/Analysis/ProfileSummaryInfo.h
  llvm/Analysis/ScalarEvolution.h llvm/Analysis/TargetLibraryInfo.h
  llvm/Analysis/TargetTransformInfo.h llvm/Analysis/ValueTracking.h llvm/IR/DebugInfo.h
  llvm/IR/Dominators.h llvm/IR/IRBuilder.h llvm/IR/InstIterator.h llvm/IR/IntrinsicInst.h
  llvm/IR/Module.h llvm/IR/PassManager.h llvm/IR/PatternMatch.h llvm/InitializePasses.h llvm/Pass.h
  llvm/TargetParser/Triple.h llvm/Transforms/Utils/BasicBlockUtils.h llvm/Transforms/Utils/Local.h)
set(PCH_CODEGEN ${PCH_SUPPORT}
  llvm/ADT/DepthFirstIterator.h llvm/ADT/PostOrderIterator.h llvm/ADT/Statistic.h
  llvm/Analysis/AliasAnalysis.h llvm/Analysis/ProfileSummaryInfo.h llvm/CodeGen/LiveIntervals.h
  llvm/CodeGen/MachineDominators.h llvm/CodeGen/MachineFrameInfo.h
  llvm/CodeGen/MachineFunctionPass.h llvm/CodeGen/MachineInstrBuilder.h
  llvm/CodeGen/MachineLoopInfo.h llvm/CodeGen/MachineModuleInfo.h llvm/CodeGen/MachinePassManager.h
  llvm/CodeGen/MachineRegisterInfo.h llvm/CodeGen/Passes.h llvm/CodeGen/SelectionDAG.h
  llvm/CodeGen/TargetFrameLowering.h llvm/CodeGen/TargetInstrInfo.h llvm/CodeGen/TargetLowering.h
  llvm/CodeGen/TargetSubtargetInfo.h llvm/IR/IRBuilder.h llvm/IR/IntrinsicInst.h llvm/IR/Module.h
  llvm/InitializePasses.h llvm/MC/MCContext.h llvm/MC/MCStreamer.h llvm/Target/TargetMachine.h)
set(PCH_CLANG_BASIC ${PCH_SUPPORT}
  clang/Basic/Diagnostic.h clang/Basic/SourceManager.h clang/Basic/TargetInfo.h
  clang/Lex/Preprocessor.h llvm/Option/ArgList.h llvm/Support/VirtualFileSystem.h)
set(PCH_CLANG_DRIVER ${PCH_SUPPORT}
  clang/Driver/CommonArgs.h clang/Driver/Compilation.h clang/Driver/Driver.h
  clang/Driver/SanitizerArgs.h llvm/Option/ArgList.h llvm/Support/VirtualFileSystem.h)
set(PCH_CLANG_AST ${PCH_CLANG_BASIC}
  clang/AST/ASTContext.h clang/AST/Attr.h clang/AST/DeclFriend.h clang/AST/DeclObjC.h
  clang/AST/DeclOpenACC.h clang/AST/DeclOpenMP.h clang/AST/DeclTemplate.h clang/AST/ExprCXX.h
  clang/AST/ExprConcepts.h clang/AST/ExprObjC.h clang/AST/ExprOpenMP.h clang/AST/StmtVisitor.h
  clang/AST/TypeLoc.h clang/Basic/Module.h)
set(PCH_CLANG_SEMA ${PCH_CLANG_AST}
  clang/Sema/EnterExpressionEvaluationContext.h clang/Sema/Initialization.h clang/Sema/Lookup.h
  clang/Sema/ParsedTemplate.h clang/Sema/Scope.h clang/Sema/ScopeInfo.h clang/Sema/SemaInternal.h
  clang/Sema/SemaObjC.h clang/Sema/SemaOpenMP.h clang/Sema/Template.h)
set(PCH_CLANG_CODEGEN ${PCH_CLANG_AST}
  clang/lib/CodeGen/CodeGenFunction.h clang/lib/CodeGen/CGCXXABI.h clang/lib/CodeGen/CGDebugInfo.h
  clang/lib/CodeGen/TargetInfo.h)

# Folder pattern, then group. The first match wins; `none` compiles plainly.
set(PCH_GROUPS
  "/lib/(Demangle|Support/)|/(unittests|test|third-party)(/|$)"     none
  "/llvm/(lib/(Support|TableGen|CodeGenTypes)$|utils/)|/clang/(utils|lib/Support)" support
  "/llvm/lib/Target/.*/(MCTargetDesc|AsmParser|Disassembler|TargetInfo|MCA|Utils)$" object
  "/llvm/lib/(CodeGen|Target|Passes|LTO)"                           codegen
  "/llvm/lib/ExecutionEngine/(Orc|JITLink)$"                        jit
  "/llvm/lib/(IR|Analysis|Transforms|Bitcode|AsmParser|Linker|Frontend|SandboxIR|CGData)" ir
  "/llvm/lib/(MC|Object|ObjCopy|DWARF|ProfileData|ExecutionEngine|DebugInfo/(DWARF|GSYM|Symbolize|BTF))|/lld/" object
  "/clang/lib/CodeGen"                                              clang_codegen
  "/clang/lib/(Sema|Parse|Serialization|Frontend)"                  clang_sema
  "/clang/lib/Driver"                                               clang_driver
  "/clang/lib/(Basic|Lex|APINotes|Options|Format|Rewrite)"          clang_basic
  "/clang/lib/"                                                     clang_ast
  "/llvm/(lib/|tools/llvm-)"                                        support)

# Defines the target that precompiles a group's headers, leaving out those this LLVM lacks.
function(ponypack_add_pch group)
  string(TOUPPER "PCH_${group}" listed)
  if(TARGET clangBasic)
    get_target_property(clang_lib clangBasic SOURCE_DIR)
    get_target_property(clang_build clangBasic BINARY_DIR)
    cmake_path(SET clang NORMALIZE "${clang_lib}/../..")
    cmake_path(SET clang_build NORMALIZE "${clang_build}/../..")
  endif()
  set(headers)
  foreach(header IN LISTS ${listed})
    if(header MATCHES "^clang/(lib/.*)")
      if(EXISTS "${clang}${CMAKE_MATCH_1}")
        list(APPEND headers "${clang}${CMAKE_MATCH_1}")
      endif()
    elseif(NOT header MATCHES "/" OR EXISTS "${LLVM_MAIN_INCLUDE_DIR}/${header}"
           OR EXISTS "${clang}include/${header}")
      list(APPEND headers "<${header}>")
    endif()
  endforeach()

  file(CONFIGURE OUTPUT pch.cpp CONTENT "")
  add_library(pch_${group} OBJECT EXCLUDE_FROM_ALL "${CMAKE_BINARY_DIR}/pch.cpp")
  llvm_update_compile_flags(pch_${group})
  list(TRANSFORM headers REPLACE ">$" "$<ANGLE-R>")
  list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:\\1>")
  target_precompile_headers(pch_${group} PRIVATE ${headers})

  set(generators)
  if(NOT group STREQUAL "support")
    list(APPEND generators intrinsics_gen analysis_gen vt_gen target_parser_gen)
  endif()
  if(group MATCHES "^clang")
    list(APPEND generators clang-tablegen-targets omp_gen acc_gen)
    target_include_directories(pch_${group} PRIVATE "${clang}include" "${clang_build}include")
  endif()
  foreach(generator IN LISTS generators)
    if(TARGET ${generator})
      add_dependencies(pch_${group} ${generator})
    endif()
  endforeach()
endfunction()

function(ponypack_use_pch folder)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    ponypack_use_pch("${child}")
  endforeach()

  # Matched from the source's root, so that the name of a parent folder cannot decide.
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${CMAKE_SOURCE_DIR}" OUTPUT_VARIABLE place)
  cmake_path(SET place NORMALIZE "/llvm/${place}")
  set(rules ${PCH_GROUPS})
  set(group none)
  while(rules)
    list(POP_FRONT rules pattern candidate)
    if(place MATCHES "${pattern}")
      set(group ${candidate})
      break()
    endif()
  endwhile()
  if(group STREQUAL "none")
    return()
  endif()

  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC_LIBRARY|OBJECT_LIBRARY|EXECUTABLE)$")
      if(NOT TARGET pch_${group})
        ponypack_add_pch(${group})
      endif()
      target_precompile_headers(${target} REUSE_FROM pch_${group})
      # CMake would look for a C header to go with the C++ one.
      get_target_property(c_files ${target} SOURCES)
      list(FILTER c_files INCLUDE REGEX "\\.c$")
      list(TRANSFORM c_files PREPEND "${folder}/" REGEX "^[^/]")
      set_source_files_properties(${c_files} DIRECTORY "${folder}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

cmake_language(DEFER CALL ponypack_use_pch "${CMAKE_SOURCE_DIR}")
