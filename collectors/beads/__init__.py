"""The BEADS issue tracker."""
