# The least risky portfolio that earns a target return: a quadratic program in matrix form.
# The returns and covariances in assets.csv are made up.
name: portfolio
sets:
  Asset: {file: assets.csv, column: asset}
parameters:
  target: 0.07
  mean:       {over: Asset, file: assets.csv, column: return}
  covariance: {over: [Asset, Asset], file: assets.csv}
variables:
  share: {over: Asset, lower: 0, upper: 0.4}
minimize: share @ covariance @ share
subject_to:
  invested: sum(share) == 1
  earnings: mean @ share >= target
