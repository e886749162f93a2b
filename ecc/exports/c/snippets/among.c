long first = ROM($starts[set]);
if (!(code >= 0 && code < 8 * (ROM($starts[set + 1]) - first))) return 0;
return ROM($sets[first + ((long)code >> 3)]) >> ((long)code & 7) & 1;
