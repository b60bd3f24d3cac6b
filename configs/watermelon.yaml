# A textbook exercise: two straight boundaries and a curved one. `lrexp report` draws them.
# As in the book, the 17 melons are scored on themselves, which flatters the kernel model.
# For held-out figures: lrexp run configs/watermelon.yaml --set data.test=null
about: watermelon 3.0α (Zhou Zhihua, 2016)
data:
  train: ../datasets/watermelon/melons.csv
  test: ../datasets/watermelon/melons.csv
  label: good

model: [lda, logistic, kernel-lda]
penalty: none   # for logistic
kernel: rbf     # for kernel-lda
