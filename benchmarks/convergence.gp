# Plots the histories that bench_optimizers wrote to convergence/: one panel per directory, one line per file.
panels = system("ls convergence")
column_count = 3
row_count = (words(panels) + column_count - 1) / column_count
set terminal svg size 520 * column_count, 320 * row_count font "sans,11" background "white" noenhanced
set output "convergence.svg"
colors = "#E69F00 #56B4E9 #009E73 #0072B2 #D55E00 #CC79A7 #000000 #999999" # the Okabe-Ito palette
set logscale xy
set format xy "%g"
set xlabel "time after whitening (s)"
set ylabel "gradient max-norm"
set key bottom left font ",9" reverse Left
set multiplot layout row_count, column_count
do for [panel in panels] {
  set title panel
  runs = system("LC_ALL=C ls convergence/" . panel)
  plot for [i = 1:words(runs)] "convergence/" . panel . "/" . word(runs, i) \
       with lines linewidth 2 linecolor rgb word(colors, (i - 1) % 8 + 1) title word(runs, i)
}
unset multiplot
