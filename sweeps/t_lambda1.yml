# The boundary against the weight of the adversarial loss, for both losses.
chapter: osda
fixed: {tasks: [A-W], losses: [bce, symmetric_kl], seeds: [0, 1, 2]}
grid:
  t: [0.3, 0.5, 0.7]
  lambda1: [0.5, 2]
baseline: {t: 0.5}
