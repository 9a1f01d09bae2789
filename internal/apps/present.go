package apps

import (
	"time"

	"github.com/sparklog/sparklog/internal/insight"
)

// AtPresent returns the attempt's summary as it stands now. One that runs in this process is never silent.
func (o *Opened) AtPresent(summary insight.Summary) insight.Summary {
	if o.Live {
		return summary
	}
	return summary.At(time.Now())
}
