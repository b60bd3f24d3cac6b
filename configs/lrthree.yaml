# Many classes: one softmax model, or many two-class ones.
about: handwritten digits (UCI, CC BY 4.0), 8 by 8 pixels
data:
  train: ../datasets/lrthree/train.txt
  test: ../datasets/lrthree/test.txt

transform: maxabs
multiclass: [softmax, ovr, ovo, ecoc]
selector: [none, chi2]
keep: [15, 30]
combine: max   # a pixel is as good as its best class
