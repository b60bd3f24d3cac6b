# The study's second experiment, on real values scaled to [-1, 1], where its chi-square statistic
# does badly: that statistic sums |x|, so it cannot see which side of zero a class lies on.
about: Wisconsin breast cancer (UCI, CC BY 4.0), scaled to [-1, 1]; 1 is malignant
data:
  train: ../datasets/lrtwo/train.txt
  test: ../datasets/lrtwo/test.txt
  names: ../datasets/lrtwo/names.txt

selector: [none, chi2-mass, chi2-pearson, weight-threshold]
keep: [1, 2, 4, 8, 16]
