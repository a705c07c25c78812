subdir('graph')
subdir('operators')
subdir('networks')
subdir('data')
