#include "predictive/predictor_draws.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "base/parallel.hpp"
#include "diagnostics/psis.hpp"
#include "diagnostics/quantile.hpp"

namespace logitcore {
namespace {

// This many rows share a pass over the draws, and this many draws a pass over the rows.
constexpr Index vectors_per_pass = 12;
constexpr Index max_chunk_count = 64;

// Takes a row's index and, for each logit, a padded vector of its values under the draws.
using RowVisitor = std::function<void(Index row, const double* logits)>;

// Visits the rows in parallel, with one visitor per chunk of rows. The draws are passed to the
// kernel as its design, so that each row's values are contiguous.
void visit_rows(const PredictorDraws& draws, ExecutionContext& context,
                const std::function<RowVisitor()>& make_visitor) {
  const Index column_count = draws.design.column_count();
  const Index stride = draws.padded_draw_count();
  const Index length = draws.logit_count * stride;
  Buffer<double> storage(column_count * length);
  Eigen::Map<Matrix> transposed(storage.data(), length, column_count);
  for (Index column = 0; column < draws.coefficients.cols(); ++column) {
    transposed.row(column % draws.logit_count * stride + column / draws.logit_count) =
        draws.coefficients.col(column);
  }

  const Index group_count = (draws.row_count + vectors_per_pass - 1) / vectors_per_pass;
  const Index chunk_count =
      std::min(group_count, get_available_thread_count(context) > 1 ? max_chunk_count : 1);
  parallel_for(context, chunk_count, [&](Index chunk) {
    const RowVisitor visit = make_visitor();
    Buffer<double> eta(std::min(vectors_per_pass, draws.row_count) * length);
    Matrix x(column_count, vectors_per_pass);
    DenseColumns<double> used_draws;
    for (Index g = group_count * chunk / chunk_count; g < group_count * (chunk + 1) / chunk_count;
         ++g) {
      const Index first = g * vectors_per_pass;
      const Index count = std::min(vectors_per_pass, draws.row_count - first);
      draws.design.copy_rows(RowRange{.first = first, .count = count}, view_vectors(x));
      // Most entries of a factor are zero, and need no pass over their draws.
      used_draws.pointers.clear();
      for (Index j = 0; j < column_count; ++j) {
        if ((x.row(j).head(count).array() == 0).all()) continue;
        x.row(used_draws.count()).head(count) = x.row(j).head(count);
        used_draws.pointers.push_back(&storage[j * length]);
      }
      for_each_block({.first = 0, .count = length}, context, [&](RowRange block) {
        used_draws.multiply(block, view_vectors(x.leftCols(count)), nullptr,
                            {.data = eta.data() + block.first, .count = count, .stride = length});
      });
      for (Index i = 0; i < count; ++i) {
        const auto values = std::span(eta).subspan(i * length, length);
        if (draws.offset != nullptr) {
          for (double& value : values) value += draws.offset[first + i];
        }
        visit(first + i, values.data());
      }
      context.add_progress(count);
    }
  });
}

class BinomialLoo {
 public:
  BinomialLoo(const Link& link, Index draw_count, double relative_efficiency)
      : link_(link),
        psis_(draw_count, relative_efficiency),
        values_(kernels::pad_count(draw_count)),
        successes_(values_.size()),
        failures_(values_.size()) {}

  // `eta` is followed by its padding.
  RowLoo operator()(std::span<const double> eta, double successes, double failures) {
    const auto values = std::span(values_).first(eta.size());

    // A single outcome's likelihood is a probability, with no logarithm.
    if (successes + failures == 1 && successes * failures == 0) {
      if (successes == 1) {
        link_.probability(eta.data(), std::ssize(values_), values_.data(), nullptr, nullptr);
      } else {
        link_.complement(eta.data(), std::ssize(values_), values_.data());
      }
      if (const auto result = psis_.from_likelihood(values)) return *result;
    }
    std::ranges::fill(successes_, successes);
    std::ranges::fill(failures_, failures);
    link_.row_log_likelihoods({.successes = successes_.data(),
                               .failures = failures_.data(),
                               .row_count = std::ssize(values_),
                               .is_binary = false},
                              eta.data(), values_.data());
    return psis_.from_log_likelihood(values);
  }

 private:
  const Link& link_;
  Psis psis_;
  Buffer<double> values_;
  Buffer<double> successes_;
  Buffer<double> failures_;
};

Eigen::Vector3d to_column(const RowLoo& loo) { return {loo.elpd_loo, loo.lpd, loo.pareto_k}; }

}  // namespace

Matrix sum_weighted_outputs(const PredictorDraws& draws, const PredictorTransform& transform,
                            const DesignMatrix& columns, const double* weights,
                            ExecutionContext& context) {
  const Index logit_count = draws.logit_count;
  const Index output_count = transform.output_count;
  const Index batch_size = std::max<Index>(1, vectors_per_pass / logit_count);
  const Index draws_per_task = 16 * batch_size;
  Matrix sums = Matrix::Zero(columns.column_count(), draws.draw_count() * output_count);
  const auto run_task = [&](Index task) {
    Buffer<double> eta(batch_size * logit_count * block_rows);
    Buffer<double> values(batch_size * output_count * block_rows);
    const Index end = std::min(draws.draw_count(), (task + 1) * draws_per_task);
    for_each_block(draws.design.all_rows(), context, [&](RowRange block) {
      for (Index first = task * draws_per_task; first < end; first += batch_size) {
        const Index count = std::min(batch_size, end - first);
        draws.design.multiply(
            block,
            view_vectors(draws.coefficients.middleCols(first * logit_count, count * logit_count)),
            draws.offset != nullptr ? draws.offset + block.first : nullptr,
            {.data = eta.data(), .count = count * logit_count, .stride = block.count});
        for (Index draw = 0; draw < count; ++draw) {
          transform.apply(eta.data() + draw * logit_count * block.count, block.count,
                          values.data() + draw * output_count * block.count);
        }
        Matrix::Map(values.data(), block.count, count * output_count).array().colwise() *=
            Eigen::ArrayXd::Map(weights + block.first, block.count);
        columns.add_transpose_product(
            block, {.data = values.data(), .count = count * output_count, .stride = block.count},
            view_vectors(sums.middleCols(first * output_count, count * output_count)));
      }
    });
    context.add_progress(end - task * draws_per_task);
  };
  parallel_for(context, (draws.draw_count() + draws_per_task - 1) / draws_per_task, run_task);
  return sums;
}

Matrix summarize_predictions(const PredictorDraws& draws, const PredictorTransform& transform,
                             std::span<const double> probabilities, ExecutionContext& context) {
  const Index statistic_count = 1 + std::ssize(probabilities);
  const Index stride = draws.padded_draw_count();
  Matrix summaries(transform.output_count * statistic_count, draws.row_count);
  visit_rows(draws, context, [&]() -> RowVisitor {
    return [&, outputs = Buffer<double>(transform.output_count * stride),
            scratch = std::vector<double>()](Index row, const double* logits) mutable {
      transform.apply(logits, stride, outputs.data());
      for (Index output = 0; output < transform.output_count; ++output) {
        const auto values = std::span(outputs).subspan(output * stride, draws.draw_count());
        const double mean = Eigen::Map<Vector>(values.data(), draws.draw_count()).mean();
        auto summary = summaries.col(row).segment(output * statistic_count, statistic_count);
        summary.setConstant(mean);
        if (std::isnan(mean)) continue;
        for (Index k = 1; k < statistic_count; ++k)
          summary[k] = select_quantile(values, probabilities[k - 1], scratch);
      }
    };
  });
  return summaries;
}

Matrix compute_binomial_loo(const PredictorDraws& draws, const Link& link, VectorView successes,
                            VectorView trials, double relative_efficiency,
                            ExecutionContext& context) {
  Matrix results(3, draws.row_count);
  visit_rows(draws, context, [&]() -> RowVisitor {
    return [&, compute_row_loo = BinomialLoo(link, draws.draw_count(), relative_efficiency)](
               Index row, const double* eta) mutable {
      const std::span values(eta, draws.draw_count());
      results.col(row) =
          to_column(compute_row_loo(values, successes[row], trials[row] - successes[row]));
    };
  });
  return results;
}

Matrix compute_polytomous_loo(const PredictorDraws& draws, const PolytomousModel& model,
                              VectorView observed, double relative_efficiency,
                              ExecutionContext& context) {
  const Index stride = draws.padded_draw_count();
  const Buffer<double> ones(stride, 1);
  Matrix results(3, draws.row_count);
  visit_rows(draws, context, [&]() -> RowVisitor {
    return [&, psis = Psis(draws.draw_count(), relative_efficiency), level = Buffer<double>(stride),
            values = Buffer<double>(stride)](Index row, const double* logits) mutable {
      std::ranges::fill(level, observed[row]);
      model.get_kernels().row_log_likelihoods(model.view_logits(logits, stride),
                                              {.observed = level.data(), .weights = ones.data()},
                                              values.data());
      results.col(row) =
          to_column(psis.from_log_likelihood(std::span(values).first(draws.draw_count())));
    };
  });
  return results;
}

}  // namespace logitcore
