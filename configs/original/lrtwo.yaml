# LRTwo on the study's own file (`make originals`): Australian credit approval, scaled to [-1, 1].
name: original-lrtwo
data:
  train: ../../datasets/original/australian_scale_train.txt
  test: ../../datasets/original/australian_scale_test.txt

solver: sgd
bias: off
chi2: [mass, pearson]
selector: [none, chi2, weight-threshold, centered-weight]
keep: [3, 7]
refit: off
