from sklearn.discriminant_analysis import LinearDiscriminantAnalysis


class ShrunkLda(LinearDiscriminantAnalysis):
    """One Fisher discriminant, its covariance shrunk towards the identity."""

    name = "shrunk_lda"

    def __init__(self, shrinkage=0.1):
        super().__init__(solver="lsqr", shrinkage=shrinkage)
