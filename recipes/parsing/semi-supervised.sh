#!/bin/sh
# §6.3: train on gold trees, parse plain text, and train again on both. Running it again resumes.
#
#   sh semi-supervised.sh TRAIN.mrg DEV.mrg PLAIN.txt FOLDER [options for both runs of `dragoman train`]
#
# PLAIN.txt holds one sentence a line, divided into words as the treebank's are.
set -eu
[ $# -ge 4 ] || { echo "usage: sh $0 TRAIN.mrg DEV.mrg PLAIN.txt FOLDER [train's options]" >&2; exit 2; }
train=$1 dev=$2 plain=$3 out=$4
shift 4

dragoman treebank "$train" --out "$out/gold"
dragoman treebank "$dev" --out "$out/dev"
dragoman train "$out/gold.words" "$out/gold.trees" --valid "$out/dev.words" "$out/dev.trees" \
    --preset parser --out "$out/first" "$@"

[ -e "$out/silver.mrg" ] || dragoman parse --model "$out/first" -i "$plain" -o "$out/silver.mrg"
dragoman treebank "$out/silver.mrg" --out "$out/silver"
cp "$(dirname "$0")/semi-supervised.toml" "$out/"
dragoman train --config "$out/semi-supervised.toml" --out "$out/second" "$@"

for model in first second; do
    echo "$model:"
    dragoman parse --model "$out/$model" --gold "$dev"
done
