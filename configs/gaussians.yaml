# On two Gaussians with one covariance, LDA and logistic regression estimate the same weights,
# here (2, -1). See `weight` in results/gaussians/ranks.csv. The classes have the same mean in x2,
# so chi-square finds nothing there, although the model needs it.
about: synthetic; two Gaussian classes with equal covariance
data: ../datasets/gaussians/points.csv

model: [lda, logistic]
penalty: none
