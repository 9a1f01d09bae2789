package main

import (
	"errors"
	"slices"
)

func (b *bench) growth(work string, once, tenfold cost) {
	row := b.row("Ten times the log", "Work", work).set("1x", once.String()).set("10x", tenfold.String())
	if once.seconds > 0 && tenfold.seconds > 0 {
		row.set("Time grows", ratio(tenfold.seconds, once.seconds)).set("Memory grows", ratio(tenfold.peakBytes, once.peakBytes))
	}
}

func (b *bench) scaleCommands(name string, commands []command) error {
	commands = slices.DeleteFunc(slices.Clone(commands), func(c command) bool { return !c.scaled })
	once, onceErr := b.timeCommands(name, commands)
	tenfold, tenfoldErr := b.timeCommands(name+"-10x", commands)
	for i, c := range commands[:min(len(once), len(tenfold))] {
		b.growth(name+": `"+c.text+"`", once[i], tenfold[i])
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
	b.growth(name+": open", opened[0], opened[1])
	b.growth(name+": open after a restart", reopened[0], reopened[1])
	return nil
}
