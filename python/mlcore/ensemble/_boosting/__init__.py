"""Gradient boosting: one learner, behind scikit-learn's estimators and a self-tuning pair."""
