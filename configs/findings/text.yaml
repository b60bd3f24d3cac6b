# The section on text in docs/findings.md: seven sets of word counts, which lrexp does not ship.
name: findings-text
about: Han and Karypis's oh and tr sets, as George Forman distributed them
data: ../../datasets/forman/*.arff.gz

transform: binarize
selector: [none, chi2, information-gain, bns, odds-ratio, document-frequency, weight-threshold]
keep: [20, 200]
train_rows: [10%, 30%, 100%]
metric: f1
repeats: 2
