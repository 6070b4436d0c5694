#!/bin/sh
# One study as a Slurm job array, with the merge after it:
#
#   job=$(sbatch --parsable examples/study.sbatch)
#   sbatch --dependency=afterok:"$job" --wrap 'hedgefield merge study'
#
# A task that is killed or requeued resumes. To repeat some, add --array=3,7: SHARDS keeps the division.
#SBATCH --job-name=hedgefield
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --time=00:30:00
#SBATCH --requeue
set -eu
SHARDS=8

exec hedgefield run models/seir.toml --out study \
    --sweep grid.resolution=6,8,10 --sweep discount=0.8,0.9 \
    --shard "$SLURM_ARRAY_TASK_ID/$SHARDS" --threads "$SLURM_CPUS_PER_TASK"
