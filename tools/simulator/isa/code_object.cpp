#include "isa/code_object.h"

#include <elf.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace fattn::sim {
namespace {

using Bytes = std::span<const u8>;
using Symbols = std::map<std::string, u64>;
using llvm::msgpack::DocNode;

constexpr u32 kMetadataNote = 32;
constexpr u64 kLargestImage = u64{1} << 30;

Bytes slice(Bytes bytes, u64 offset, u64 size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail("the code object is cut short");
  return bytes.subspan(offset, size);
}

template <class T>
T read(Bytes bytes, u64 offset) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

llvm::StringRef as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::vector<u8> load_segments(Bytes file, const Elf64_Ehdr& header) {
  std::vector<u8> image;
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = read<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_LOAD) continue;
    const u64 size = std::max(segment.p_memsz, segment.p_filesz);
    if (std::max(segment.p_vaddr, size) > kLargestImage) fail("a segment of the code object lies past 1 GiB");
    image.resize(std::max<size_t>(image.size(), segment.p_vaddr + size));
    std::ranges::copy(slice(file, segment.p_offset, segment.p_filesz), image.data() + segment.p_vaddr);
  }
  return image;
}

void read_symbols(Bytes table, Bytes names, Symbols& symbols) {
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read<Elf64_Sym>(table, at);
    symbols[as_text(names).substr(symbol.st_name).split('\0').first.str()] = symbol.st_value;
  }
}

Bytes find_metadata(Bytes notes) {
  const auto padded = [](u64 size) { return (size + 3) & ~u64{3}; };
  for (size_t at = 0; at < notes.size();) {
    const auto note = read<Elf64_Nhdr>(notes, at);
    at += sizeof note + padded(note.n_namesz);
    if (note.n_type == kMetadataNote) return slice(notes, at, note.n_descsz);
    at += padded(note.n_descsz);
  }
  return {};
}

DocNode& field(DocNode& map, llvm::StringRef key) { return map.getMap(/*Convert=*/true)[key]; }

u32 number(DocNode& map, llvm::StringRef key) {
  DocNode& node = field(map, key);
  return !node.isEmpty() && node.getKind() == llvm::msgpack::Type::UInt ? node.getUInt() : 0;
}

std::string string(DocNode& map, llvm::StringRef key) {
  DocNode& node = field(map, key);
  if (node.isEmpty() || !node.isString()) fail("the code object's metadata lacks {}", key.str());
  return node.getString().str();
}

Kernel read_kernel(DocNode& node, Symbols& symbols, Bytes image) {
  Kernel kernel;
  kernel.name = string(node, ".name");
  kernel.argument_bytes = number(node, ".kernarg_segment_size");
  for (DocNode& argument : field(node, ".args").getArray(/*Convert=*/true)) {
    const Argument& added = kernel.arguments.emplace_back(
        Argument{string(argument, ".value_kind"), number(argument, ".offset"), number(argument, ".size")});
    kernel.argument_bytes = std::max(kernel.argument_bytes, added.offset + added.size);
  }
  kernel.max_threads = number(node, ".max_flat_workgroup_size");
  kernel.vgprs = number(node, ".vgpr_count");
  kernel.agprs = number(node, ".agpr_count");
  kernel.sgprs = number(node, ".sgpr_count");
  kernel.wave_size = number(node, ".wavefront_size") == 32 ? 32 : 64;
  const std::string symbol = string(node, ".symbol");
  if (!symbols.contains(symbol)) fail("the code object has no symbol {}", symbol);
  kernel.descriptor = symbols[symbol];
  const auto descriptor = read<llvm::amdhsa::kernel_descriptor_t>(image, kernel.descriptor);
  kernel.entry = kernel.descriptor + descriptor.kernel_code_entry_byte_offset;
  kernel.lds_bytes = descriptor.group_segment_fixed_size;
  kernel.scratch_bytes = descriptor.private_segment_fixed_size;
  return kernel;
}

}  // namespace

const Program& Kernel::program() const { return object->program(wave_size); }

size_t CodeObject::file_size(const void* file) {
  if (std::strncmp(static_cast<const char*>(file), ELFMAG, SELFMAG) != 0) return 0;
  Elf64_Ehdr header;
  std::memcpy(&header, file, sizeof header);
  return header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
}

CodeObject::CodeObject(Bytes file) {
  const auto header = read<Elf64_Ehdr>(file, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_AMDGPU ||
      header.e_type != ET_DYN) {
    fail("the file is not a linked AMDGPU code object");
  }
  flags_ = header.e_flags;
  target_ = &find_target(static_cast<u8>(flags_));
  image_ = load_segments(file, header);

  const auto section_at = [&](u64 index) {
    return read<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& section) {
    return slice(file, section.sh_offset, section.sh_size);
  };
  Symbols symbols;
  Bytes metadata;
  for (int i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr section = section_at(i);
    if ((section.sh_flags & SHF_EXECINSTR) != 0) text_ = slice(image_, section.sh_addr, section.sh_size);
    if (section.sh_type == SHT_DYNSYM)
      read_symbols(contents(section), contents(section_at(section.sh_link)), symbols);
    if (section.sh_type == SHT_NOTE && metadata.empty()) metadata = find_metadata(contents(section));
    if (section.sh_type == SHT_RELA && (section.sh_flags & SHF_ALLOC) != 0)
      fail("dynamic relocations are not modelled");
  }

  llvm::msgpack::Document document;
  if (text_.empty() || !document.readFromBlob(as_text(metadata), /*Multi=*/false)) {
    fail("the code object has no code or no readable metadata");
  }
  for (DocNode& node : field(document.getRoot(), "amdhsa.kernels").getArray(/*Convert=*/true)) {
    kernels_.push_back(read_kernel(node, symbols, image_));
    kernels_.back().object = this;
  }
}

bool CodeObject::runs_on(std::string_view device) const {
  // Two bits a feature: unsupported, any, off, on.
  const auto agrees = [&](std::string_view feature, int shift) {
    const u32 setting = (flags_ >> shift) & 3;
    return setting < 2 ||
           device.find(fmt::format("{}{}", feature, setting == 3 ? '+' : '-')) != std::string_view::npos;
  };
  return &find_target(device) == target_ && agrees("xnack", 8) && agrees("sramecc", 10);
}

const Kernel* CodeObject::find(std::string_view name) const {
  const auto found = std::ranges::find(kernels_, name, &Kernel::name);
  return found == kernels_.end() ? nullptr : &*found;
}

const Program& CodeObject::program(int wave_size) const {
  std::unique_ptr<Program>& program = programs_[wave_size / 64];
  if (!program) program = std::make_unique<Program>(*target_, wave_size, text_, text_.data() - image_.data());
  return *program;
}

}  // namespace fattn::sim
