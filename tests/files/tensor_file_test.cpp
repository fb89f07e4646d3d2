#include <vrank/files/tensor_file.hpp>

#include <sys/stat.h>

#include <cstdint>
#include <future>
#include <numeric>
#include <random>
#include <utility>

#include "fixtures.hpp"

namespace vrank::files {
namespace {

using namespace std::string_literals;
using std::uint32_t;

constexpr auto kU16 = little_endian<std::uint16_t>;
constexpr auto kU32 = little_endian<std::uint32_t>;
constexpr auto kU64 = little_endian<std::uint64_t>;

std::string npy_of_dict(const std::string& dict, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + (version == 1 ? kU16 : kU32)(dict.size()) + dict + data;
}

std::string npy(const std::string& descr, const Shape& shape, const std::string& data,
                bool fortran = false, char version = 1) {
  return npy_of_dict("{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
                         ", 'shape': " + to_string(shape) + ", }\n",
                     data, version);
}

std::string safetensors(const std::string& json, const std::string& data) {
  return kU64(json.size()) + json + data;
}

uint32_t checksum(const std::string& data) {
  uint32_t crc = ~0U;
  for (const char byte : data) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xEDB88320U);
  }
  return ~crc;
}

/// A valid deflate stream, of literal blocks.
std::string deflated(const std::string& data) {
  std::string stream;
  for_each_slice({0, std::ssize(data)}, 0xFFFF, [&](Range block) {
    stream += static_cast<char>(block.end == std::ssize(data)) + kU16(block.size()) +
              kU16(~block.size()) + data.substr(block.begin, block.size());
  });
  return stream;
}

std::string zip(const std::vector<std::pair<std::string, std::string>>& entries, bool compress) {
  std::string body;
  std::string directory;
  for (const auto& [name, data] : entries) {
    const std::string stored = compress ? deflated(data) : data;
    const std::string fields = kU32(20) + kU16(compress ? 8 : 0) + kU32(0) + kU32(checksum(data)) +
                               kU32(stored.size()) + kU32(data.size()) + kU32(name.size());
    directory.append("PK\1\2" + kU16(20)).append(fields).append(10, '\0');
    directory.append(kU32(body.size())).append(name);
    body.append("PK\3\4").append(fields).append(name).append(stored);
  }
  return body + directory + "PK\5\6" + kU32(0) + kU16(entries.size()) + kU16(entries.size()) +
         kU32(directory.size()) + kU32(body.size()) + kU16(0);
}

/// Each element holds its own index in C order.
std::string counting_npy(const Shape& shape, bool fortran) {
  std::vector<std::int32_t> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  if (fortran) {
    for (std::int32_t& value : values) {
      Index rest = std::exchange(value, 0);
      for (const Index extent : shape) {
        value = static_cast<std::int32_t>((value * extent) + (rest % extent));
        rest /= extent;
      }
    }
  }
  return npy("<i4", shape, bytes_of(values), fortran);
}

bool counts_up(const TensorFile& file, Index row_length, Range rows, Range columns) {
  std::vector<std::int32_t> got(rows.size() * columns.size(), -1);
  file.read(row_length, rows, columns, reinterpret_cast<std::byte*>(got.data()));
  auto next = got.begin();
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; ++column) {
      if (*next++ != (row * row_length) + column) return false;
    }
  }
  return true;
}

class TensorFileTest : public FolderTest {
 protected:
  TensorFile open(const std::string& bytes, const std::string& suffix = "",
                  std::optional<DType> expected = {}) {
    return TensorFile::open(put("input", bytes) + suffix, expected);
  }

  void expect_refused(const std::string& bytes, const std::string& cause) {
    EXPECT_THAT([&] { open(bytes); }, refused_with(path("input") + ": ", cause));
  }
};

TEST_F(TensorFileTest, ReadsNpyVersionsOneToThree) {
  for (const char version : {'\1', '\2', '\3'}) {
    const TensorFile file = open(npy("<u2", {1, 2}, "abcd", false, version));
    EXPECT_EQ(file.info().dtype, DType::kUInt16);
    EXPECT_EQ(file.info().shape, (Shape{1, 2}));
    EXPECT_EQ(read_all(file), "abcd");
  }
  expect_refused(npy("<u2", {2}, "abcd", false, 4), "version 4");
}

TEST_F(TensorFileTest, ReadsHeadersOfOtherWriters) {
  EXPECT_EQ(open(npy_of_dict(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "ab"))
                .info()
                .shape,
            (Shape{1, 2}));
}

TEST_F(TensorFileTest, SwapsBigEndianAndCleansBools) {
  EXPECT_EQ(read_all(open(npy(">f4", {2}, "abcdefgh"))), "dcbahgfe");
  EXPECT_EQ(read_all(open(npy("|b1", {3}, "\0\1\xff"s))), "\0\1\1"s);
}

TEST_F(TensorFileTest, ReadsScalarsAndEmptyTensors) {
  for (const bool fortran : {false, true}) {
    EXPECT_EQ(read_all(open(npy("<i2", {}, "ab", fortran))), "ab");
    EXPECT_EQ(read_all(open(npy("<i2", {4, 0}, "", fortran))), "");
  }
}

TEST_F(TensorFileTest, UntypedElementsNeedTheirDtype) {
  expect_refused(npy("<V2", {1}, "ab"), "--dtype bfloat16");
  EXPECT_EQ(open(npy("|V2", {1}, "ab"), "", DType::kBFloat16).info().dtype, DType::kBFloat16);
}

TEST_F(TensorFileTest, ExpectedDtypeNeverConverts) {
  EXPECT_THAT([&] { open(npy("<u2", {1}, "ab"), "", DType::kBFloat16); },
              refused_with("uint16", "bfloat16"));
}

TEST_F(TensorFileTest, ReadsAnyTileInEitherOrder) {
  std::mt19937 random(1);
  const auto range_in = [&](Index size) {
    std::uniform_int_distribution<Index> bound(0, size);
    const auto [begin, end] = std::minmax({bound(random), bound(random)});
    return Range{begin, end};
  };
  for (const Shape& shape :
       {Shape{24}, {4, 6}, {2, 1, 3, 4, 5}, {3, 30000}, {30000, 3}, {1200, 2, 40}}) {
    for (const bool fortran : {false, true}) {
      const TensorFile file = open(counting_npy(shape, fortran));
      const Index count = element_count(shape);
      for (const Index length :
           {count, count / shape.front(), shape.back(), count / 2, count / 8}) {
        SCOPED_TRACE(testing::Message() << to_string(shape) << fortran << " rows of " << length);
        EXPECT_TRUE(counts_up(file, length, range_in(count / length), {0, length}));
        EXPECT_TRUE(counts_up(file, length, {0, count / length}, {length - 1, length}));
        for (int i = 0; i < 8; ++i) {
          EXPECT_TRUE(counts_up(file, length, range_in(count / length), range_in(length)));
        }
      }
    }
  }
}

TEST_F(TensorFileTest, ShortRunsDoNotCostASystemCallEach) {
  const auto reads_so_far = [] {
    std::ifstream io("/proc/self/io");
    std::string key;
    Index value = 0;
    while (io >> key >> value) {
      if (key == "syscr:") return value;
    }
    return Index{-1};
  };
  if (reads_so_far() < 0) GTEST_SKIP() << "this kernel does not count reads";
  for (const bool fortran : {false, true}) {
    const TensorFile file = open(counting_npy({100000, 3}, fortran));
    const Index before = reads_so_far();
    EXPECT_TRUE(counts_up(file, 3, {0, 100000}, {1, 3}));
    EXPECT_LT(reads_so_far() - before, 50);
  }
}

TEST_F(TensorFileTest, RefusesAReadOutsideTheTensor) {
  const TensorFile file = open(counting_npy({2, 3}, false));
  EXPECT_THROW(counts_up(file, 3, {0, 3}, {0, 3}), std::out_of_range);
  EXPECT_THROW(counts_up(file, 3, {0, 1}, {0, 4}), std::out_of_range);
}

TEST_F(TensorFileTest, PicksATensorOfAnNpz) {
  for (const bool compress : {false, true}) {
    const std::string archive = zip({{"a:b.npy", npy("|u1", {2}, "ab")},
                                     {"z.npy", npy("<c8", {1}, "12345678")},
                                     {"notes.txt", "not a tensor"}},
                                    compress);
    const TensorFile file = open(archive, ":a:b");
    EXPECT_EQ(read_all(file), "ab");
    EXPECT_EQ(file.info().name, "a:b");
    EXPECT_EQ(file.label(), path("input:a:b"));
    expect_refused(archive, "FILE:NAME from a:b, z");
    EXPECT_THAT([&] { open(archive, ":y"); }, refused_with("'y'", "a:b, z"));
    EXPECT_THAT([&] { open(archive, ":z"); }, refused_with("input:z", "complex"));
  }
}

TEST_F(TensorFileTest, ReadsAnNpzBeyondFourGiB) {
  constexpr Index kCount = Index{5} << 30;
  const std::string header = npy("|u1", {kCount}, "");
  const Index size = std::ssize(header) + kCount;
  const std::string fields = kU32(45) + std::string(10, '\0') + kU64(~0ULL) + kU16(5);
  const std::string local = "PK\3\4" + fields + kU16(0) + "x.npy";
  const std::string directory = "PK\1\2" + kU16(45) + fields + kU16(28) + std::string(10, '\0') +
                                kU32(~0U) + "x.npy" + kU16(1) + kU16(24) + kU64(size) + kU64(size) +
                                kU64(0);
  const Index directory_at = std::ssize(local) + size;
  std::ofstream sparse(path("x.npz"), std::ios::binary);
  (sparse << local << header).seekp(directory_at - 2);
  sparse << "ab" << directory << "PK\6\6" << kU64(44) << std::string(12, '\0') << kU64(1) << kU64(1)
         << kU64(directory.size()) << kU64(directory_at) << "PK\6\7" << kU32(0)
         << kU64(directory_at + directory.size()) << kU32(1) << "PK\5\6" << std::string(16, '\xff')
         << kU16(0) << std::flush;

  std::string last(2, '?');
  TensorFile::open(path("x.npz"))
      .read(kCount, {0, 1}, {kCount - 2, kCount}, reinterpret_cast<std::byte*>(last.data()));
  EXPECT_EQ(last, "ab");
}

TEST_F(TensorFileTest, SurvivesDamageToAnyByteOfAnNpz) {
  for (const bool compress : {false, true}) {
    const std::string whole = zip({{"x.npy", npy("<u2", {2}, "abcd")}}, compress);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(~damaged[at]);
      try {
        EXPECT_EQ(read_all(open(damaged)), "abcd") << at;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::StartsWith(path("input")));
      }
    }
  }
}

TEST_F(TensorFileTest, ThreadsShareACompressedEntry) {
  const TensorFile file = open(zip({{"x.npy", counting_npy({4, 100000}, true)}}, true));
  std::vector<std::future<bool>> reads(4);
  for (Index row = 0; row < 4; ++row) {
    reads[row] = std::async(std::launch::async, counts_up, file, 100000, Range{row, row + 1},
                            Range{0, 100000});
  }
  for (auto& read : reads) EXPECT_TRUE(read.get());
}

TEST_F(TensorFileTest, ManyOpenTensorsHoldOneDescriptorAtMost) {
  const auto before = count_files("/proc/self/fd");
  std::vector<TensorFile> files;
  for (int i = 100; i < 150; ++i) {
    const std::string text = std::to_string(i);
    files.push_back(TensorFile::open(put(text, zip({{"x.npy", npy("|u1", {3}, text)}}, true))));
  }
  for (int pass = 0; pass < 2; ++pass) {
    for (int i = 0; i < 50; ++i) EXPECT_EQ(read_all(files[i]), std::to_string(100 + i));
  }
  EXPECT_LE(count_files("/proc/self/fd"), before + 1);
}

TEST_F(TensorFileTest, ADamagedCompressedEntryFailsEveryRead) {
  std::string archive = zip({{"x.npy", counting_npy({30000}, false)}}, true);
  archive[100000] ^= 1;
  const TensorFile file = open(archive);
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT([&] { read_all(file); }, refused_with("input", "damaged"));
}

TEST_F(TensorFileTest, ReadsSafetensorsBesideMetadataAndOtherDtypes) {
  const std::string file = put("x", safetensors(R"({"__metadata__": {"format": "pt"},
      "a": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [0, 1]},
      "b": {"dtype": "BF16", "shape": [2], "data_offsets": [1, 5]}})",
                                                "-abcd"));
  EXPECT_EQ(TensorFile::open_named(file, "b").info().dtype, DType::kBFloat16);
  EXPECT_EQ(read_all(TensorFile::open_named(file, "b")), "abcd");
  EXPECT_THAT([&] { TensorFile::open_named(file, "a"); }, refused_with("F8_E4M3"));
}

TEST_F(TensorFileTest, SafetensorsThatStartLikeAPickleAreRead) {
  std::string json = R"({"x": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}})";
  json.resize(0x280, ' ');
  EXPECT_EQ(read_all(open(safetensors(json, "a"))), "a");
}

TEST_F(TensorFileTest, AnExistingPathIsNeverSplit) {
  put("é 1", npy("|u1", {1}, "a"));
  EXPECT_EQ(read_all(TensorFile::open(put("é 1:x.NPY", npy("|u1", {1}, "b")))), "b");
  const std::string archive = put("é 1:2", zip({{"x.npy", npy("|u1", {1}, "c")}}, false));
  EXPECT_EQ(read_all(TensorFile::open(archive + ":x")), "c");
  EXPECT_THAT([&] { TensorFile::open(path("é 1:y")); }, refused_with("'y'", ".npz"));
}

TEST_F(TensorFileTest, ExplainsWhatItDoesNotRead) {
  expect_refused("", "empty");
  expect_refused("1.0, 2.0\n", "loadtxt");
  expect_refused("GIF89a\0\0"s, "not a .npy");
  expect_refused("\x80\x02\x8a\x0a", "PyTorch");
  expect_refused(zip({{"x/data.pkl", "."}}, false), "PyTorch");
  expect_refused(zip({}, false), "no tensors");
  expect_refused(npy("|O", {1}, "12345678"), "object");
  expect_refused(npy("<U1", {1}, "1234"), "<U1");
  expect_refused(npy_of_dict("{'descr': [('a', '<f4')]}", ""), "structured");
}

TEST_F(TensorFileTest, ExplainsWhatIsNoFile) {
  ASSERT_EQ(mkfifo(path("fifo").c_str(), 0600), 0);
  EXPECT_THAT([&] { TensorFile::open(path("fifo")); }, refused_with("fifo", "pipe"));
  EXPECT_THAT([&] { TensorFile::open(path("")); }, refused_with(path(""), "directory"));
  EXPECT_THAT([&] { TensorFile::open(path("gone:x")); }, refused_with("gone", "No such file"));
}

TEST_F(TensorFileTest, RefusesEveryTruncationAtOpen) {
  const std::string array = npy("<u2", {2}, "abcd");
  for (const std::string& whole :
       {array, zip({{"x.npy", array}}, false), zip({{"x.npy", array}}, true),
        safetensors(R"({"x": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}})", "ab")}) {
    for (std::size_t size = 0; size < whole.size(); ++size)
      expect_refused(whole.substr(0, size), "");
  }
}

TEST_F(TensorFileTest, RefusesImpossibleHeaders) {
  const auto one_tensor = [](const std::string& shape, const std::string& offsets) {
    return safetensors(
        R"({"x": {"dtype": "U8", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}}",
        "a");
  };
  expect_refused(npy("<f8", {Index{1} << 50}, "a"), "truncated");
  expect_refused(zip({{"x.npy", npy("<f8", {Index{1} << 50}, "a")}}, true), "truncated");
  expect_refused(npy("<f8", {Index{1} << 32, Index{1} << 32}, ""), "2^56");
  expect_refused(npy("|u1", {-1}, "a"), "negative");
  expect_refused(npy("|u1", Shape(65, 1), "a"), "64 dimensions");
  expect_refused(npy_of_dict(std::string(70000, ' '), "", 2), "65536");
  expect_refused(npy_of_dict("{'descr': '|u1', 'fortran_order': False, 'shape': (1,", ""), "shape");
  expect_refused(kU64(1ULL << 40U) + "{}", "100000000");
  expect_refused(safetensors("{oops", ""), "damaged");
  expect_refused(one_tensor("[2]", "[0, 1]"), "takes 2 bytes");
  expect_refused(one_tensor("[1.5]", "[0, 1]"), "not a count");
  expect_refused(one_tensor("[1]", "[0, 18446744073709551615]"), "not a count");
  expect_refused(one_tensor("[1]", "[1]"), "pair");
}

TEST_F(TensorFileTest, NoticesAFileThatChanged) {
  const TensorFile file = open(npy("|u1", {1}, "a"));
  put("input", npy("|u1", {2}, "bc"));
  EXPECT_THAT([&] { read_all(file); }, refused_with("input", "changed"));
}

}  // namespace
}  // namespace vrank::files
