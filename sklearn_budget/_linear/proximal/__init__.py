"""Constraints and the L1 penalty: Newton steps that are taken in a sketched metric."""
