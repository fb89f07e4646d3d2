#include <vrank/files/writer.hpp>

#include <sys/resource.h>

#include <csignal>

#include "fixtures.hpp"

namespace vrank::files {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

std::vector<TensorInfo> byte_vector(Index count) { return {{"result", DType::kUInt8, {count}}}; }

void write(const std::string& path, const std::vector<TensorInfo>& tensors, const std::string& data,
           Index piece_bytes = 3) {
  Writer writer(path, tensors);
  for_each_slice({0, std::ssize(data)}, piece_bytes, [&](Range piece) {
    writer.append(std::as_bytes(std::span(data).subspan(piece.begin, piece.size())));
  });
  writer.commit();
}

/// Makes writes fail as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

using WriterTest = FolderTest;

TEST_F(WriterTest, EveryDtypeComesBackFromEveryFormat) {
  for (const char* name : {"x.npy", "x.NPZ", "x.safetensors"}) {
    for (const DType dtype : kDTypes) {
      for (const Shape& shape : {Shape{}, {3, 0}, {2, 3}}) {
        const TensorInfo tensor{"result", dtype, shape};
        const std::string data(tensor.bytes(), '\1');
        write(path(name), {tensor}, data);
        const TensorFile file = TensorFile::open(path(name), dtype);
        EXPECT_EQ(file.info().shape, shape);
        EXPECT_EQ(read_all(file), data);
      }
    }
  }
}

TEST_F(WriterTest, PiecesSpanTensors) {
  for (const char* name : {"x.npz", "x.safetensors"}) {
    write(path(name),
          {{"a", DType::kUInt8, {1}}, {"none", DType::kInt8, {0}}, {"é", DType::kFloat32, {}}},
          "abcde");
    EXPECT_EQ(read_all(TensorFile::open_named(path(name), "a")), "a");
    EXPECT_EQ(read_all(TensorFile::open_named(path(name), "none")), "");
    EXPECT_EQ(read_all(TensorFile::open_named(path(name), "é")), "bcde");
  }
}

TEST_F(WriterTest, NpyHasNumpysHeader) {
  write(path("x.npy"), {{"result", DType::kBFloat16, {1}}}, "ab");
  std::string header = "\x93NUMPY\1\0v\0{'descr': '<V2', 'fortran_order': False, 'shape': (1,), }"s;
  header.resize(127, ' ');
  EXPECT_EQ(contents("x.npy"), header + "\nab");
}

TEST_F(WriterTest, SafetensorsAreAligned) {
  write(path("x.safetensors"), {{"a", DType::kUInt8, {1}}, {"b", DType::kInt64, {}}}, "-ABCDEFGH");
  EXPECT_EQ(contents("x.safetensors").find("ABCDEFGH-") % 8, 0);
}

TEST_F(WriterTest, NpzHasAFixedDate) {
  write(path("x.npz"), byte_vector(1), "a");
  EXPECT_EQ(contents("x.npz").substr(10, 4), "\0\0\x21\0"s);
}

TEST_F(WriterTest, NothingChangesWithoutACommit) {
  {
    const Writer writer(put("x.npz", "old"), byte_vector(1));
    EXPECT_EQ(contents("x.npz"), "old");
  }
  EXPECT_EQ(contents("x.npz"), "old");
  EXPECT_EQ(count_files(path("")), 1);
}

TEST_F(WriterTest, AWrongByteCountIsALogicError) {
  EXPECT_THROW(write(path("x.npy"), byte_vector(2), "a"), std::logic_error);
  EXPECT_THROW(write(path("x.npy"), byte_vector(2), "abc"), std::logic_error);
  EXPECT_EQ(count_files(path("")), 0);
}

TEST_F(WriterTest, CommitsOnlyOnce) {
  Writer writer(path("x.npy"), byte_vector(0));
  writer.commit();
  EXPECT_THROW(writer.commit(), std::logic_error);
}

TEST_F(WriterTest, AFullDiskIsAnErrorAtAnyPoint) {
  for (const char* name : {"x.npy", "x.npz", "x.safetensors"}) {
    const std::string data(100000, 'a');
    write(path(name), byte_vector(100000), data, 4096);
    const std::string whole = contents(name);
    for (const std::size_t room : {std::size_t{0}, whole.size() / 2, whole.size() - 1}) {
      const auto write_limited = [&] {
        const FileSizeLimit limit(room);
        write(path(name), byte_vector(100000), data, 4096);
      };
      EXPECT_THAT(write_limited, refused_with(name, "cannot write: File too large"));
      EXPECT_TRUE(contents(name) == whole);
    }
  }
  EXPECT_EQ(count_files(path("")), 3);
}

TEST_F(WriterTest, WritesThroughALinkAndKeepsPermissions) {
  fs::create_symlink("real", path("link.npy"));
  write(path("link.npy"), byte_vector(1), "a");
  const fs::perms permissions = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(path("real"), permissions);
  write(path("link.npy"), byte_vector(1), "b");
  EXPECT_TRUE(fs::is_symlink(path("link.npy")));
  EXPECT_EQ(fs::status(path("real")).permissions(), permissions);
  EXPECT_EQ(read_all(TensorFile::open(path("real"))), "b");
}

TEST_F(WriterTest, TheOutputMayBeAnInput) {
  write(path("x.npy"), byte_vector(2), "ab");
  const TensorFile input = TensorFile::open(path("x.npy"));
  Writer writer(path("x.npy"), byte_vector(4));
  for (int i = 0; i < 2; ++i) {
    const std::string data = read_all(input);
    writer.append(std::as_bytes(std::span(data)));
  }
  writer.commit();
  EXPECT_EQ(read_all(TensorFile::open(path("x.npy"))), "abab");
}

TEST_F(WriterTest, CheckWritableExplainsAndChangesNothing) {
  const auto checking = [&](const std::string& name, const std::vector<TensorInfo>& tensors) {
    return [=, this] { check_writable(path(name), tensors); };
  };
  const TensorInfo a{"a", DType::kBool, {}};
  const TensorInfo b{"b", DType::kBool, {}};
  fs::create_directory(path("folder.npy"));
  fs::create_symlink("loop.npy", path("loop.npy"));
  EXPECT_NO_THROW(check_writable(path("x.npz"), {a, b}));
  EXPECT_THAT(checking("x.npy", {a, b}), refused_with("x.npy", "use .npz or .safetensors"));
  EXPECT_THAT(checking("x.npz", {a, a}), refused_with("called 'a'"));
  EXPECT_THAT(checking("x.txt", {a}), refused_with("x.txt", "must end in"));
  EXPECT_THAT(checking("gone/x.npy", {a}), refused_with("gone", "No such file"));
  EXPECT_THAT(checking("folder.npy", {a}), refused_with("directory"));
  EXPECT_THAT(checking("loop.npy", {a}), refused_with("symbolic links"));
  EXPECT_EQ(count_files(path("")), 2);
}

}  // namespace
}  // namespace vrank::files
