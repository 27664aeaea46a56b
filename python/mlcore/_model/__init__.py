"""A fitted model, its trees and its file. Nothing here imports scikit-learn."""
