// The coding of a text column.
#include "base/text_codes.hpp"
#include "bindings/arrays.hpp"
#include "bindings/register.hpp"

namespace logitcore::bindings {

void bind_text(py::module_& module) {
  module.def("code_text", [](const Array<std::int64_t>& offsets, const Array<std::uint8_t>& bytes,
                             const std::optional<Array<bool>>& is_missing) {
    const Index row_count = offsets.size() - 1;
    check_argument(row_count >= 0 && (!is_missing || is_missing->size() == row_count),
                   "expected one more offset than rows");
    const TextColumn column{.offsets = std::span(offsets.data(), offsets.size()),
                            .bytes = std::span(bytes.data(), bytes.size()),
                            .is_missing = is_missing ? is_missing->data() : nullptr};
    py::array_t<std::int8_t> codes(row_count);
    auto first_rows = [&, out = codes.mutable_data()] {
      const py::gil_scoped_release release;
      return code_text(column, out);
    }();
    return std::pair(std::move(codes), std::move(first_rows));
  });
}

}  // namespace logitcore::bindings
