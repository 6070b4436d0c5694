//! Known gains.
