# Fill and drop a large hash of small arrays: perl hashes.pl
for (1 .. 12) {
    my %rows;
    $rows{"k$_"} = [$_, "v" x ($_ % 40)] for 1 .. 60000;
}
