# The triplet margin, on the circle and in the plane.
chapter: triplet
fixed: {epochs: 1}
grid:
  margin: [0.05, 0.2, 0.8]
  normalize: [true, false]
