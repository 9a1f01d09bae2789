package shuffle

// Tracker is the driver's record of which map tasks' output exists, by shuffle. Its user serializes calls.
type Tracker map[int]*Outputs

// Outputs is the output of one shuffle, by map partition.
type Outputs struct {
	Statuses []*MapStatus // nil where there is none
	written  []bool
	present  int
}

// Of returns the outputs of a shuffle that has the given number of map partitions.
func (t Tracker) Of(shuffleID, maps int) *Outputs {
	if t[shuffleID] == nil {
		t[shuffleID] = &Outputs{Statuses: make([]*MapStatus, maps), written: make([]bool, maps)}
	}
	return t[shuffleID]
}

// Complete reports whether every map partition has output.
func (o *Outputs) Complete() bool { return o.present == len(o.Statuses) }

// Add records a partition's output, and reports whether it is the first that the partition ever had.
func (o *Outputs) Add(partition int, status *MapStatus) (first bool) {
	o.Remove(partition)
	first, o.written[partition] = !o.written[partition], true
	o.Statuses[partition] = status
	o.present++
	return first
}

// Remove forgets a partition's output.
func (o *Outputs) Remove(partition int) {
	if o.Statuses[partition] != nil {
		o.Statuses[partition] = nil
		o.present--
	}
}
