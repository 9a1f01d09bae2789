package status

// A holding is an executor's copy of a partition of an RDD. If partition is nil, it records that the executor is in rdd.Holders.
type holding struct {
	rdd       *RDD
	partition *Partition
}

// holdings lists what one executor has cached, so that its removal touches nothing else.
type holdings struct {
	set     map[holding]struct{}
	counted counted
}

// addHolding reports whether h is new.
func (l *AppStatusListener) addHolding(executorID string, h holding) bool {
	held := l.cached[executorID]
	if held == nil {
		held = &holdings{set: map[holding]struct{}{}}
		l.cached[executorID] = held
	}
	before := len(held.set)
	held.set[h] = struct{}{}
	l.app.recount(&held.counted, max(int64(held.counted), sizeOf[holdings]()+mapSize(held.set)))
	return len(held.set) > before
}

// removeHolding reports whether h was there.
func (l *AppStatusListener) removeHolding(executorID string, h holding) bool {
	held := l.cached[executorID]
	if held == nil {
		return false
	}
	_, had := held.set[h]
	delete(held.set, h)
	if len(held.set) == 0 {
		l.app.recount(&held.counted, 0)
		delete(l.cached, executorID)
	}
	return had
}
