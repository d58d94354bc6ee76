// Compiled once per instruction set, each time into its own namespace.
#include <array>

#include "kernels/kernels.hpp"
#include "kernels/simd/binomial.hpp"
#include "kernels/simd/linear.hpp"
#include "kernels/simd/polya_gamma.hpp"
#include "kernels/simd/polytomous.hpp"
#include "kernels/simd/row_terms.hpp"
#include "kernels/simd/softplus.hpp"
#include "kernels/simd/taylor_series.hpp"

namespace logitcore::kernels::LOGITCORE_SIMD_PATH {

template <class T>
constexpr LinearKernels<T> linear_kernels = {
    .multiply = multiply<T>,
    .transpose_multiply = transpose_multiply<T>,
    .sum_shifted_softplus = sum_shifted_softplus<T>,
};

template <template <class> class LinkClass>
consteval Link make_link() {
  using L = LinkClass<double>;
  static_assert(L::is_log_concave,
                "Newton's method and the separation test require a log-concave likelihood");
  Link link = {
      .name = L::name,
      .description = L::description,
      .is_canonical = L::is_canonical,
      .offset_tilt = L::offset_tilt,
      .forward = L::forward,
      .log_likelihood = log_likelihood<L>,
      .differentiate = differentiate<L>,
      .score_float32 = score_float32<LinkClass<float>>,
      .row_log_likelihoods = row_log_likelihoods<L>,
      .weight_slope = weight_slope<L>,
      .probability = probability<L>,
      .complement = complement<L>,
      .expand_rows = nullptr,
      .series_limits = L::series_limits,
      .bound_third_derivative = nullptr,
      .cumulative = CumulativeWith<LinkClass>::table,
      .interval = IntervalLoops<LinkClass>::table,
      .compute_binomial_terms = compute_binomial_terms<L>,
      .compute_interval_terms = compute_interval_terms<LinkClass>,
  };
  if constexpr (requires { &L::remainder_bound; }) link.expand_rows = expand_rows<L>;
  if constexpr (requires { &L::bound_third_derivative; })
    link.bound_third_derivative = bound_third_derivative<L>;
  return link;
}

template <template <class> class... L>
consteval auto make_links(LinkList<L...> /*list*/) {
  return std::array{make_link<L>()...};
}
constexpr auto links = make_links(Links{});

extern const Kernels table;
constinit const Kernels table = {
    .name = LOGITCORE_SIMD_NAME,
    .doubles = linear_kernels<double>,
    .floats = linear_kernels<float>,
    .compute_gram = compute_gram,
    .links = links.data(),
    .link_count = std::ssize(links),
    .multinomial = PolytomousLoops<Multinomial>::table,
    .adjacent = PolytomousLoops<Adjacent>::table,
    .try_polya_gamma = try_polya_gamma,
    .convert_to_float32 = convert_to_float32,
    .add_remainders = add_remainders,
};

}  // namespace logitcore::kernels::LOGITCORE_SIMD_PATH
