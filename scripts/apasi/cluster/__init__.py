"""Running on SLURM and in Apptainer. Snakemake schedules; this prepares and checks. No torch."""
