package cond

func (n *node) needsVM() bool { return false }
