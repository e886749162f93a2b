/* How far the top score leads. */
static $kind $name(const $kind *scores, int classes)
{
    $kind top = scores[0], second = scores[1] < top ? scores[1] : top;
    for (int k = 1; k < classes; k++) {
        $kind lower = scores[k] < top ? scores[k] : top;
        top = scores[k] > top ? scores[k] : top;
        second = lower > second ? lower : second;
    }
    return top - second;
}
