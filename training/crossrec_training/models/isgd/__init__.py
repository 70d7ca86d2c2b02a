"""ISGD-MF: matrix factorisation of the joined ratings by implicit stochastic gradient descent."""
