module fattn

go 1.21
