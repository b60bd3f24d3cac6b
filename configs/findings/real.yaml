# The grid behind the other half of docs/findings.md, on the study's own files (`make originals`).
name: findings-real
data:
  - {train: ../../datasets/original/SamplesTrain.txt, test: ../../datasets/original/SamplesTest.txt}
  - {train: ../../datasets/original/australian_scale_train.txt, test: ../../datasets/original/australian_scale_test.txt}
  - {train: ../../datasets/original/svm_ala_train.txt, test: ../../datasets/original/svm_ala_test.txt}
  - train: ../../datasets/original/SamplesMultClassesTrainScale.txt
    test: ../../datasets/original/SamplesMultClassesTestScale.txt

solver: [sgd, newton]
bias: [off, on]
reweight: [none, balanced]
selector: [none, chi2-mass, chi2-pearson, chi2-counts, weight-threshold, centered-weight, scaled-weight]
keep: 20%
