package apps

import (
	"time"

	"github.com/sparklog/sparklog/internal/analysis/facts"
)

// AtPresent returns the attempt's summary as it stands now. One that runs in this process is never silent.
func (o *Opened) AtPresent(summary facts.Summary) facts.Summary {
	if o.Live {
		return summary
	}
	return summary.At(time.Now())
}
