// Construction of designs from Python's arrays, and their conversion back.
#include <limits>
#include <tuple>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/register.hpp"
#include "bindings/run_interruptible.hpp"
#include "bindings/sparse_arrays.hpp"

namespace logitcore::bindings {
namespace {

// A table, with the codes and values of a `Coding` if it has one.
using BlockArrays =
    std::tuple<TableArrays, std::optional<py::array>, std::optional<Converted<double>>>;

// The last reference may be dropped by a thread that does not hold the GIL.
Owner share_object(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* pointer) {
            const py::gil_scoped_acquire gil;
            delete pointer;
          }};
}

template <class Code>
BlockPointer read_coded_block(SparseMatrix table, const Converted<Code>& codes,
                              const std::optional<Converted<double>>& values) {
  check_argument(!values || values->size() == codes.size(), "expected one value per code");
  const Eigen::Map<const Eigen::Array<Code, Eigen::Dynamic, 1>> view(codes.data(), codes.size());
  check_argument(view.size() == 0 || (view.minCoeff() >= -1 && view.maxCoeff() < table.row_count()),
                 "a code is out of range");
  return make_coded_block(std::move(table), {.codes = std::span(codes.data(), codes.size()),
                                             .values = values ? values->data() : nullptr,
                                             .owner = share_object(py::make_tuple(codes, values))});
}

BlockPointer read_block(const BlockArrays& arrays) {
  const auto& [table_arrays, codes, values] = arrays;
  SparseMatrix table = read_table(table_arrays);
  if (!codes) return make_sparse_block(std::move(table));
  if (codes->itemsize() == 1)
    return read_coded_block<std::int8_t>(std::move(table), *codes, values);
  if (codes->itemsize() == 2)
    return read_coded_block<std::int16_t>(std::move(table), *codes, values);
  return read_coded_block<std::int32_t>(std::move(table), *codes, values);
}

py::object write_block(const ColumnBlock& block) {
  const auto [table, coding] = block.copy_contents();
  if (coding == nullptr) return py::make_tuple(write_table(table), py::none(), py::none());
  const auto copy_codes = [](auto codes) -> py::object { return copy_to_array(codes); };
  py::object values = py::none();
  if (coding->values != nullptr) values = py::array_t<double>(block.row_count(), coding->values);
  return py::make_tuple(write_table(table), std::visit(copy_codes, coding->codes), values);
}

// Each of `blocks` is one dense column of any stride, or a tuple of `BlockArrays`.
PyDesign view_blocks(const py::list& blocks, Index row_count) {
  check_argument(row_count >= 0 && row_count < std::numeric_limits<std::int32_t>::max(),
                 "a design must have fewer than 2^31 rows");
  std::vector<DesignMatrix> parts{DesignMatrix({}, compute_padded_height(row_count))};
  for (std::size_t k = 0; k < blocks.size();) {
    std::vector<StridedColumn> columns;
    py::list arrays;
    for (; k < blocks.size() && !py::isinstance<py::tuple>(blocks[k]); ++k) {
      const auto column = blocks[k].cast<py::array_t<double, 0>>();
      check_argument(column.ndim() == 1 && column.size() == row_count, "columns differ in length");
      columns.push_back({.data = column.data(), .stride = column.strides(0) / column.itemsize()});
      arrays.append(column);
    }
    const BlockPointer block =
        columns.empty() ? read_block(blocks[k++].cast<BlockArrays>())
                        : make_strided_block(std::move(columns), row_count, share_object(arrays));
    check_argument(block->row_count() == row_count, "columns differ in length");
    parts.emplace_back(block);
  }
  return {.design = DesignMatrix::concatenate(parts), .row_count = row_count};
}

PyDesign view_padded(const py::array_t<double, py::array::f_style>& matrix, Index row_count) {
  check_argument(matrix.ndim() == 2 && matrix.shape(0) == compute_padded_height(row_count),
                 "expected a matrix from copy_padded");
  const Index height = matrix.shape(0);
  return {
      .design = DesignMatrix({.data = matrix.data(), .count = matrix.shape(1), .stride = height},
                             height, share_object(matrix)),
      .row_count = row_count};
}

using OptionalRows = std::optional<Array<Index>>;

RowSelection select_rows(const PyDesign& self, const OptionalRows& rows) {
  if (!rows) return RowRange{.first = 0, .count = self.row_count};
  check_indices(view_array(*rows), self.row_count, "row index out of range");
  return view_array(*rows);
}

py::array_t<double> copy_padded(const PyDesign& self, const OptionalRows& indices,
                                int thread_count) {
  const RowSelection rows = select_rows(self, indices);
  auto matrix = allocate_columns(compute_padded_height(rows.count), self.design.column_count());
  Eigen::Map<Matrix> out(matrix.mutable_data(), matrix.shape(0), matrix.shape(1));
  run_interruptible(thread_count, 16 * static_cast<double>(out.size()), [&](auto& context) {
    map_blocks(
        rows.count, 16 * static_cast<double>(out.cols()), context, [&](RowRange part, auto&) {
          self.design.copy_columns(rows.slice(part), skip_elements(view_vectors(out), part.first));
        });
    out.bottomRows(out.rows() - rows.count).setZero();
  });
  return matrix;
}

PyDesign gather_rows(const PyDesign& self, const OptionalRows& indices) {
  const RowSelection rows = select_rows(self, indices);
  const py::gil_scoped_release release;
  return {.design = self.design.gather_rows(rows), .row_count = rows.count};
}

PyDesign select_columns(const PyDesign& self, const Converted<Index>& indices) {
  const std::span<const Index> columns(indices.data(), indices.size());
  check_indices(columns, self.design.column_count(), "column index out of range");
  return {.design = self.design.select_columns(columns), .row_count = self.row_count};
}

PyDesign concatenate(const std::vector<PyDesign>& designs) {
  check_argument(!designs.empty(), "expected at least one design");
  std::vector<DesignMatrix> parts;
  for (const PyDesign& part : designs) {
    check_argument(part.row_count == designs.front().row_count, "columns differ in length");
    parts.push_back(part.design);
  }
  return {.design = DesignMatrix::concatenate(parts), .row_count = designs.front().row_count};
}

py::tuple get_state(const PyDesign& self) {
  py::list blocks;
  for (const DesignMatrix& part : self.design.split()) {
    const ColumnBlock* block = part.get_single_block();
    if (block != nullptr && !block->traits().is_dense) {
      blocks.append(write_block(*block));
      continue;
    }
    const auto matrix = copy_padded({.design = part, .row_count = self.row_count}, {}, 1);
    for (Index j = 0; j < part.column_count(); ++j)
      blocks.append(matrix[py::make_tuple(py::slice(0, self.row_count, 1), j)]);
  }
  return py::make_tuple(blocks, self.row_count);
}

PyDesign set_state(const py::tuple& state) {
  return gather_rows(view_blocks(state[0], state[1].cast<Index>()), {});
}

}  // namespace

void bind_design(py::module_& module) {
  py::class_<PyDesign> design(module, "Design");
  design.def(py::init(&view_blocks))
      .def_static("from_padded", view_padded)
      .def_static("concatenate", concatenate)
      .def_readonly("row_count", &PyDesign::row_count)
      .def_property_readonly("column_count",
                             [](const PyDesign& self) { return self.design.column_count(); })
      .def_property_readonly("entry_count", &PyDesign::entry_count)
      .def_property_readonly("is_dense",
                             [](const PyDesign& self) { return self.design.is_dense(); })
      .def("find_dense_columns",
           [](const PyDesign& self) -> Eigen::Array<bool, Eigen::Dynamic, 1> {
             return Eigen::Array<bool, Eigen::Dynamic, 1>::NullaryExpr(
                 self.design.column_count(),
                 [&](Index j) { return self.design.is_dense_column(j); });
           })
      .def("select_columns", select_columns)
      .def("gather_rows", gather_rows)
      .def("copy_padded", copy_padded)
      .def("copy_to_sparse",
           [](const PyDesign& self, const OptionalRows& rows) {
             return write_table(self.design.copy_to_sparse(select_rows(self, rows)));
           })
      .def(py::pickle(&get_state, &set_state));
  bind_design_products(module, design);
}

}  // namespace logitcore::bindings
