// Stands in for the parts of a prebuilt LLVM that ponyc's own LLVM is configured without.
// pony-lsp, pony-lint and pony-doc link one merged archive and zlib, so nothing may refer further.

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/WindowsManifest/WindowsManifestMerger.h"

// The prebuilt manifest merger is the only user of libxml2. lld asks before it merges.
namespace llvm::windows_manifest {

class WindowsManifestMerger::WindowsManifestMergerImpl {};

bool isAvailable() { return false; }

WindowsManifestMerger::WindowsManifestMerger() = default;
WindowsManifestMerger::~WindowsManifestMerger() = default;

Error WindowsManifestMerger::merge(MemoryBufferRef) {
  return createStringError("this LLVM cannot merge Windows manifests");
}

std::unique_ptr<MemoryBuffer> WindowsManifestMerger::getMergedManifest() { return nullptr; }

} // namespace llvm::windows_manifest

// The prebuilt lld registers every back end. One that registers nothing is an unknown target.
#define ABSENT(name)                                                                               \
  extern "C" void LLVMInitialize##name##Target() {}                                                \
  extern "C" void LLVMInitialize##name##TargetInfo() {}                                            \
  extern "C" void LLVMInitialize##name##TargetMC() {}                                              \
  extern "C" void LLVMInitialize##name##AsmPrinter() {}                                            \
  extern "C" void LLVMInitialize##name##AsmParser() {}                                             \
  extern "C" void LLVMInitialize##name##Disassembler() {}

ABSENT_BACK_ENDS
