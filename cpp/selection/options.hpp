// The tuning constants of reversible jump. Only the ablation benchmark changes the defaults.
#pragma once

#include "base/dense.hpp"

namespace logitcore {

struct ModeSearchOptions {
  Index random_start_count = 4;
  Index max_drawn_term_count = 32;
  Index max_full_model_size = 256;  // Up to this many parameters, the full model is a start.
  Index max_group_size = 8;         // Of collinear columns.
  double min_barrier = 2;           // Single jumps cross a lower barrier in the log posterior.
  double max_log_odds = 10;         // A mode that is this far below the best is negligible.
  Index max_mode_count = 64;
  Index max_expansion_count = 100;
  Index max_secondary_expansion_count = 8;  // Of modes that are neither a start nor the best.
  bool exchanges_groups = true;
};

// A jump's rate is a multiple of the odds of its less probable mode, within limits.
struct GraphJumpOptions {
  double rate_per_odds = 20;
  double min_rate = 0.05;
  double max_total_rate = 6;
};

struct ModelMoveOptions {
  // A term's birth rate is this multiple of its estimated inclusion probability.
  double birth_rate_multiplier = 8;
  // A sweep proposes about this many births even if all inclusion probabilities are negligible.
  double min_birth_proposals = 64;
  // For a term with k > 8 parameters, the minimum birth rate is multiplied by (8 / k)^2.
  double max_full_rate_parameters = 8;
  Index max_partners = 32;  // With which one term is swapped.
  double min_swap_log_odds = -5;
  // The log acceptance probability at even odds. At 0, a term could be toggled periodically.
  double log_even_acceptance = -0.35;
};

struct SurrogateOptions {
  int window_count = 4;
  Index quadratic_draw_count = 48;
  Index planning_draw_count = 16;
  double target_rejection_rate = 0.25;
  double max_segment_count = 32;
  double min_birth_death_rate = 0.01;
  // In the first window, if the likelihood is subsampled. Otherwise the rate starts at 1.
  double initial_subsampled_birth_death_rate = 0.25;
  double max_lookahead = 12;
  // The target probability that a rejection or a sweep discards the rest of a batch of proposals.
  double interruption_probability = 0.2;
  bool uses_birth_death_sweeps = true;
  bool uses_scale_moves = true;
  bool uses_sign_constraints = true;
};

struct SelectionOptions {
  ModeSearchOptions search;
  GraphJumpOptions graph_jumps;
  ModelMoveOptions moves;
  SurrogateOptions surrogate;
};

}  // namespace logitcore
