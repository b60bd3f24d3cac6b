# Your own criterion: a function beside this file, called on each split's training rows.
# Does it hold up against chi-square, and does that change as rows grow?
about: synthetic; hotel reviews as bags of words
data:
  train: ../datasets/reviews/reviews.csv
  label: verdict
  text: review

selector: [chi2, own.py:rate_gap]
keep: 8
train_rows: [10%, 30%, 100%]
metric: auc
