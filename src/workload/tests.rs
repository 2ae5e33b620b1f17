//! Reading each kind.
