# LROne on the study's own file (`make originals`): its published weights and chi-square values.
name: original-lrone
data:
  train: ../../datasets/original/SamplesTrain.txt
  test: ../../datasets/original/SamplesTest.txt
  format: 0-1

solver: sgd
bias: off
chi2: mass
selector: [none, chi2, weight-threshold, centered-weight]
keep: [1, 2, 5]
refit: off   # the study zeroed weights and did not train again
