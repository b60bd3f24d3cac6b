# Raw text: each word is a feature. Chi-square favours the common words that tell a little, and the
# weights the rare ones that tell a lot.
about: synthetic; hotel reviews as bags of words
data:
  train: ../datasets/reviews/reviews.csv
  label: verdict
  text: review

terms: presence   # or counts, or tf-idf
selector: [none, chi2, bns, mutual-information, weight-threshold]
keep: [2, 4, 8, 16]
metric: auc
