# LRThree on the study's own files (`make originals`): six classes of text, 25,334 features.
name: original-lrthree
data:
  train: ../../datasets/original/SamplesMultClassesTrainScale.txt
  test: ../../datasets/original/SamplesMultClassesTestScale.txt

solver: [newton, sgd]
chi2: mass
selector: [none, chi2, weight-threshold]
keep: [1%, 10%]
