__skillmem_report() {
    emulate -L zsh
    if [[ $ZSH_SUBSHELL == 0 && $PWD != "${__skillmem_folder-}" ]]; then
        typeset -g __skillmem_folder=$PWD
        # The subshell keeps the job out of `jobs` and leaves $! alone.
        (builtin printf %s "$PWD" | @HOOK@ &!) >/dev/null 2>&1
    fi
    return 0
}
autoload -Uz add-zsh-hook
add-zsh-hook precmd __skillmem_report
# In `cd shop && agent`, the next prompt comes only after the agent has ended.
add-zsh-hook chpwd __skillmem_report
