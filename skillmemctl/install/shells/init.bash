__skillmem_report() {
    local previous=$?
    if [[ $PWD != "${__skillmem_folder-}" ]]; then
        __skillmem_folder=$PWD
        # The subshell keeps the job out of `jobs` and leaves $! alone.
        (builtin printf %s "$PWD" | @HOOK@ &) >/dev/null 2>&1
    fi
    return "$previous"
}
if [[ ${PROMPT_COMMAND[*]-} != *__skillmem_report* ]]; then
    # Of an array this sets the first element, which every version of bash runs.
    PROMPT_COMMAND="__skillmem_report${PROMPT_COMMAND:+$'\n'$PROMPT_COMMAND}"
fi
