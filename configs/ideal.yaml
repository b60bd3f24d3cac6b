# The study's "ideal" experiment: 100 identical rows, 40 negative and then 60 positive.
# No feature says anything, yet without a bias every weight is positive: 0.145 under sgd, mostly from
# the order of the rows, and ln(1.5)/10 = 0.0405 at the optimum. A bias or reweighting takes that away.
# See `mean_weight` and `intercept` in results/ideal/agreement.csv.
about: synthetic; identical rows, 40 negative and 60 positive
data:
  train: ../datasets/ideal/train.txt
  test: ../datasets/ideal/train.txt   # the weights are the point, so it is scored on its training rows

solver: [sgd, newton]
bias: [off, on]
reweight: [none, balanced]
