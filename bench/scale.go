package main

import (
	"errors"
	"slices"
)

// Ten times the log may cost this many times as much. The slack is for the
// machine's noise, and for a garbage collector that has had time to settle.
const (
	linearGrowth   = 12
	constantGrowth = 1.5
)

func (b *bench) growth(work string, once, tenfold cost, memoryGrowth float64) {
	row := b.row("Ten times the log", "Work", work).set("1x", once.String()).set("10x", tenfold.String())
	if once.seconds == 0 || tenfold.seconds == 0 {
		return
	}
	longer := tenfold.seconds / once.seconds
	row.set("Time grows", times(longer)).set("Memory grows", "")
	target, holds := "time "+times(linearGrowth), longer <= linearGrowth
	if once.peakBytes > 0 {
		larger := tenfold.peakBytes / once.peakBytes
		row.set("Memory grows", times(larger))
		target, holds = target+", memory "+times(memoryGrowth), holds && larger <= memoryGrowth
	}
	row.set("At most", target).set("Holds", verdict(holds))
}

func (b *bench) scaleCommands(name string, commands []command) error {
	commands = slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return c.kind == variant })
	once, onceErr := b.timeCommands(name, commands)
	tenfold, tenfoldErr := b.timeCommands(name+"-10x", commands)
	for i, c := range commands[:min(len(once), len(tenfold))] {
		b.growth(name+": `"+c.text+"`", once[i], tenfold[i], map[commandKind]float64{streaming: constantGrowth, holding: 10}[c.kind])
	}
	return errors.Join(onceErr, tenfoldErr)
}

func (b *bench) scaleOpening(name string) error {
	var opened, reopened []cost
	for _, name := range []string{name, name + "-10x"} {
		l, err := b.log(name)
		if err != nil {
			return err
		}
		o, err := b.openSparklog(l)
		if err != nil {
			return err
		}
		opened, reopened = append(opened, cost{o[firstAnswer], o[peakMemory]}), append(reopened, cost{seconds: o[afterRestart]})
	}
	b.growth(name+": open", opened[0], opened[1], 10)
	b.growth(name+": open after a restart", reopened[0], reopened[1], 10)
	return nil
}
