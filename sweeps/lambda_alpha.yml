# The weight of center loss against the rate at which its centres move.
chapter: center_loss
fixed: {epochs: 1, seeds: [0, 1, 2]}
grid:
  lam: [1e-2, 0.1, 1]
  alpha: [0.1, 0.5]
baseline: {lam: 0.1, alpha: 0.5}
