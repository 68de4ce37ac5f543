# The point of the line y = a x + b that is nearest to (x0, y0): the smallest constrained problem.
# Its answer is x = (x0 + a (y0 - b)) / (1 + a^2). Try --set a=3.
name: closest-point
parameters:
  a: 2
  b: 1
  x0: 4
  y0: 2
variables:
  x: {}
  y: {}
minimize: (x - x0)^2 + (y - y0)^2
subject_to:
  line: y == a*x + b
