#include "jit/disk_cache.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <csignal>
#include <fstream>
#include <vector>

#include "host/scratch.h"
#include "jit/cache_entry.h"

namespace fattn {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr uint64_t kRoomy = DiskCache::kDefaultLimit;

std::string name_of(int number) { return entry_name("gfx942-test", Digest::of(std::to_string(number))); }
void write_file(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }
void age(const std::string& path, std::chrono::seconds by) {
  fs::last_write_time(path, fs::last_write_time(path) - by);
}
size_t files_in(const std::string& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST_CASE("Any truncation or flipped bit of an entry is a miss, and a store repairs it", "[cache]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), kRoomy);
  const std::string name = name_of(0), payload("some\0code", 9), sound = encode_entry(name, payload);
  for (size_t size = 0; size < sound.size(); ++size) CHECK(!decode_entry(name, sound.substr(0, size)));
  for (size_t bit = 0; bit < 8 * sound.size(); ++bit) {
    std::string flipped = sound;
    flipped[bit / 8] ^= static_cast<char>(1 << bit % 8);
    CHECK(!decode_entry(name, flipped));
  }
  CHECK(!decode_entry(name_of(1), sound));

  write_file(folder / name, sound + "x");
  CHECK(!cache.load(name));
  CHECK(cache.store(name, payload).empty());
  CHECK(cache.load(name) == payload);
}

TEST_CASE("Something else under an entry's name is a miss, not a hang", "[cache]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), kRoomy);
  REQUIRE(mkfifo((folder / name_of(0)).c_str(), 0644) == 0);
  fs::create_directory(folder / name_of(1));
  CHECK(!cache.load(name_of(0)));
  CHECK(!cache.load(name_of(1)));
  CHECK(!cache.store(name_of(1), "code").empty());
  CHECK(files_in(folder.path()) == 2);
}

TEST_CASE("Past its limit the cache drops the least recently used entries, and nothing else", "[cache]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), 3500);
  const std::vector<std::string> foreign = {"notes.txt", "model.fattn", name_of(9) + ".bak"};
  const std::string abandoned = temporary_name(name_of(0)), in_progress = temporary_name(name_of(0));
  for (const auto& name : {foreign[0], foreign[1], foreign[2], abandoned, in_progress}) {
    write_file(folder / name, std::string(5000, 'x'));
    if (name != in_progress) age(folder / name, 24h);
  }
  for (int i = 0; i < 3; ++i) {
    cache.store(name_of(i), std::string(1000, 'x'));
    age(folder / name_of(i), 100s - i * 10s);
  }
  REQUIRE(cache.load(name_of(0)));
  cache.store(name_of(3), std::string(1000, 'x'));

  for (int i = 0; i < 4; ++i) CHECK(cache.read(name_of(i)).has_value() == (i != 1));
  for (const auto& name : foreign) CHECK(fs::exists(folder / name));
  CHECK(fs::exists(folder / in_progress));
  CHECK(!fs::exists(folder / abandoned));
}

TEST_CASE("Code is not loaded from where other users can write", "[cache]") {
  const Scratch folder;
  DiskCache(folder.path(), kRoomy).store(name_of(0), "code");
  const auto loads = [&] { return DiskCache(folder.path(), kRoomy).load(name_of(0)).has_value(); };
  for (const std::string& path : {folder.path(), folder / name_of(0)}) {
    for (const mode_t mode : {0775, 0757, 01777}) {
      chmod(path.c_str(), mode);
      CHECK(!loads());
    }
    chmod(path.c_str(), 0755);
    CHECK(loads());
  }
  if (chown(folder.path().c_str(), 12345, -1) != 0) SKIP("only root can give the folder to another user");
  CHECK(!loads());
  CHECK(DiskCache(folder.path(), kRoomy).problem().find("12345") != std::string::npos);
}

TEST_CASE("What the cache creates is readable by all, whatever the umask", "[cache]") {
  const Scratch folder;
  const mode_t previous = umask(077);
  DiskCache(folder / "a/b", kRoomy).store(name_of(0), "code");
  umask(previous);
  CHECK(fs::status(folder / "a").permissions() == fs::perms(0755));
  CHECK(fs::status(folder / "a/b").permissions() == fs::perms(0755));
  CHECK(fs::status(folder / "a/b/" + name_of(0)).permissions() == fs::perms(0644));
}

TEST_CASE("A write that runs out of room leaves nothing behind", "[cache]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), kRoomy);
  rlimit previous{};
  getrlimit(RLIMIT_FSIZE, &previous);
  const rlimit small{100, previous.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string reason = cache.store(name_of(0), std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &previous);
  signal(SIGXFSZ, handler);
  CHECK(!reason.empty());
  CHECK(files_in(folder.path()) == 0);
}

TEST_CASE("A reader sees only whole entries while eight writers race and are killed", "[cache]") {
  const Scratch folder;
  const DiskCache cache(folder.path(), kRoomy);
  const std::string payload(1 << 18, 'x');
  cache.store(name_of(0), payload);
  std::vector<pid_t> writers;
  for (int i = 0; i < 8; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      for (int round = 0; round < 10000; ++round) cache.store(name_of(0), payload);
      _exit(0);
    }
    REQUIRE(child > 0);
    writers.push_back(child);
  }
  for (const pid_t writer : writers) {
    for (int round = 0; round < 20; ++round) CHECK((cache.read(name_of(0)) == payload) == true);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
  }
  CHECK(cache.entries().size() == 1);
  CHECK((cache.read(name_of(0)) == payload) == true);
}

}  // namespace
}  // namespace fattn
