package cond

import "github.com/cepd/cepd/pattern"

// Problem is pattern.Problem.
//
//go:fix inline
type Problem = pattern.Problem

// Sieve is Prefilter.
//
//go:fix inline
type Sieve = Prefilter

// NewSieve is NewPrefilter.
//
//go:fix inline
func NewSieve(conds []*Expr) *Prefilter { return NewPrefilter(conds) }

// Stops is Rejects.
//
//go:fix inline
func (f *Prefilter) Stops(env *Env) bool { return f.Rejects(env) }

//go:fix inline
func (x *Expr) noteReads() { x.collectReads() }

func (n *node) needsVM() bool { return false }
