#include <iterator>
#include <set>
#include <sstream>
#include <string>

extern "C" size_t count_distinct_words(const char *text) noexcept {
  std::istringstream stream(text);
  using Word = std::istream_iterator<std::string>;
  return std::set<std::string>(Word(stream), Word()).size();
}
