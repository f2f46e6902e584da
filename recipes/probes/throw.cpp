#include <stdexcept>
#include <string>

int main()
{
  try {
    throw std::runtime_error("thrown");
  } catch(const std::exception& error) {
    return std::string(error.what()) == "thrown" ? 0 : 1;
  }
}
